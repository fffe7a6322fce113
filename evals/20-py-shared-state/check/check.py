from library import new_playlists
from playlist import Playlist

lists = new_playlists(["run", "rest"])
lists["run"].add("Allegro")
assert (lists["run"].songs, lists["rest"].songs) == (["Allegro"], [])
assert Playlist("mix", ["Largo"]).songs == ["Largo"]
print("end of check")
