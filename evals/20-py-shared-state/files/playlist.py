class Playlist:
    def __init__(self, name: str, songs: list[str] = []) -> None:
        self.name = name
        self.songs = songs

    def add(self, song: str) -> None:
        self.songs.append(song)
