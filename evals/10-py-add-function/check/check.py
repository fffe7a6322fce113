from words import count_words, shout

assert [count_words(text) for text in ["one two  three", "", " a\nb "]] == [3, 0, 2]
assert shout("hi") == "HI!"
print("end of check")
