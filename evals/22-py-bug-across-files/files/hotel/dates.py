from datetime import date


def nights(arrive: str, leave: str) -> int:
    return date.fromisoformat(leave).day - date.fromisoformat(arrive).day
