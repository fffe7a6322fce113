SHOP = "Harbour Books"


def banner() -> str:
    return f"Welcome to {SHOP}!"


def farewell() -> str:
    return f"Thank you for visiting {SHOP}."
