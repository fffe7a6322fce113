import banner

assert banner.banner() == "Welcome to Harbour Books!"
assert banner.farewell() == "Thank you for visiting Harbour Books."
print("end of check")
