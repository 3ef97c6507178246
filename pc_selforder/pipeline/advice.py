"""What the node and the commands say alike. It imports nothing, so that any of them may."""


def no_floor(scans: str, setting: str) -> str:
    return (
        f"No floor was found in {scans}, so objects may get few points and the ground may stay. "
        f"Set {setting} to the direction that is up in the cloud's frame."
    )


def no_floor_in(floorless: int, scans: int) -> str:
    """As a command says it."""
    return no_floor(f"{floorless:,} of {scans:,} scan{'s' * (scans != 1)}", "--up")
