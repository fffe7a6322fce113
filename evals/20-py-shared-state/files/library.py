from playlist import Playlist


def new_playlists(names: list[str]) -> dict[str, Playlist]:
    return {name: Playlist(name) for name in names}
