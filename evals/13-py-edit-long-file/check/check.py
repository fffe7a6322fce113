from fares import FARES_IN_CENTS

expected = {f"zone-{i:03}": 100 + (i * 37) % 400 for i in range(1, 121)}
assert FARES_IN_CENTS == {**expected, "zone-087": 999}
print("end of check")
