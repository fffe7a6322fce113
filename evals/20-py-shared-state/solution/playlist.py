class Playlist:
    def __init__(self, name: str, songs: list[str] | None = None) -> None:
        self.name = name
        self.songs = list(songs or [])

    def add(self, song: str) -> None:
        self.songs.append(song)
