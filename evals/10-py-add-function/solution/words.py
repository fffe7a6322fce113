def shout(text: str) -> str:
    return text.upper() + "!"


def count_words(text: str) -> int:
    return len(text.split())
