from hotel.dates import nights
from hotel.rates import RATES_IN_CENTS

CLEANING_FEE = 15


def quote_in_cents(room: str, arrive: str, leave: str) -> int:
    return RATES_IN_CENTS[room] * nights(arrive, leave) + CLEANING_FEE
