from temperature import to_fahrenheit

for celsius, fahrenheit in [(0, 32), (100, 212), (-40, -40), (37, 98.6)]:
    assert abs(to_fahrenheit(celsius) - fahrenheit) < 1e-9
print("end of check")
