from hotel.quote import quote_in_cents

assert quote_in_cents("single", "2027-01-30", "2027-02-02") == 25500
assert quote_in_cents("double", "2026-12-31", "2027-01-01") == 12500
print("end of check")
