from rectangle import area, perimeter

assert (area(3, 4), area(5, 0.5)) == (12, 2.5)
assert perimeter(3, 4) == 14
print("end of check")
