from datetime import date


def nights(arrive: str, leave: str) -> int:
    return (date.fromisoformat(leave) - date.fromisoformat(arrive)).days
