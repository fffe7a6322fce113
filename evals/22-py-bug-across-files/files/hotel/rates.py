RATES_IN_CENTS = {"single": 8000, "double": 11000}
