from stats import mean, spread

assert (mean([]), mean([1, 2, 6]), spread([1, 2, 6])) == (0, 3, 5)
print("end of check")
