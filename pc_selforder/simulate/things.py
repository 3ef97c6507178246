"""Vehicles, people, plants and clutter, each built from a few solids in random proportions."""

from .world import BALL, BOX, TUBE, Kind, World

CORNERS = ((-1, -1), (-1, 1), (1, -1), (1, 1))


def _wheels(w: World, length: float, width: float, diameter: float) -> None:
    for a, b in CORNERS:
        w.add(
            BALL,
            (a * length * 0.31, b * (width / 2 - 0.12), -0.03),
            (diameter, 0.32, diameter),
            dark=0.2,
        )


def car(w: World, x: float, y: float, yaw: float | None = None) -> None:
    w.place(Kind.VEHICLE, x, y, yaw)
    length, width = w.between(3.3, 4.9), w.between(1.55, 1.9)
    roof = w.between(1.35, 1.65) if w.chance(0.8) else w.between(1.65, 2.1)
    sill, waist = w.between(0.16, 0.28), min(roof * w.between(0.56, 0.66), 1.15)
    dark = w.between(0.3, 0.75) if w.chance(0.25) else w.between(0, 0.15)
    cabin = length * w.between(0.6, 0.82)
    back = (cabin - length) / 2 * w.between(0.2, 0.95) * (1 if w.chance(0.5) else -1)
    taper, bumper = w.between(0.28, 0.5), waist * w.between(0.55, 0.75)
    w.add(
        BOX,
        (0, 0, sill),
        (length, width, bumper - sill),
        chamfer=w.between(0.1, 0.3),
        dark=dark,
        rough_m=0.012,
    )
    w.add(
        BOX,
        (0, 0, bumper),
        (length, width, waist - bumper),
        taper=w.between(0.05, 0.2),
        chamfer=0.2,
        dark=dark,
    )
    glass = cabin, width * 0.95, roof - waist
    w.add(
        BOX,
        (back, 0, waist),
        glass,
        taper=taper,
        chamfer=0.15,
        clear=w.between(0.3, 0.8),
        dark=w.between(0, 0.5),
    )
    w.add(BALL, (back, 0, roof - 0.16), (cabin * (1.2 - taper), width * 0.85, 0.2), dark=dark)
    w.add(BOX, (back, 0, waist), (cabin * 0.5, width * 0.7, (roof - waist) * 0.7), depth_m=0.9)
    _wheels(w, length, width, 0.65)


def lorry(w: World, x: float, y: float, yaw: float | None = None) -> None:
    w.place(Kind.VEHICLE, x, y, yaw)
    length = w.between(4.8, 6.5) if w.chance(0.65) else w.between(6.5, 11)
    width, height = min(1.5 + 0.1 * length, 2.5), min(length * w.between(0.36, 0.48), 3.6)
    floor = w.between(0.25, 0.6)
    w.add(
        BOX,
        (-0.7, 0, floor),
        (length - 1.4, width, height - floor),
        taper=0.03,
        chamfer=0.03,
        dark=0.05,
    )
    w.add(BOX, (length / 2 - 1, 0, 0.3), (2, width, 0.9), chamfer=0.2)
    w.add(BOX, (length / 2 - 1.3, 0, 1.2), (2, width, height * 0.9 - 1.2), taper=0.3, clear=0.4)
    _wheels(w, length, width, 0.8)


def _body(w: World, height: float, lift: float = 0.0) -> None:
    girth, stride = height * w.between(0.85, 1.25), height * w.between(0, 0.14)
    dark = w.between(0, 0.25)
    for side in (-1, 1):
        leg = side * stride, side * 0.055 * girth, lift
        w.add(TUBE, leg, (0.1 * girth, 0.09 * girth, 0.5 * height), dark=dark)
        arm = -side * stride * 0.6, side * 0.135 * girth, lift + 0.44 * height
        w.add(TUBE, arm, (0.06 * girth, 0.055 * girth, 0.36 * height), dark=dark)
    w.add(
        BALL,
        (0, 0, lift + 0.38 * height),
        (0.19 * girth, 0.27 * girth, 0.52 * height),
        dark=dark,
        rough_m=0.01,
    )
    w.add(BALL, (0.02, 0, lift + 0.86 * height), (0.2, 0.17, 0.14 * height))
    if w.chance(0.25):
        w.add(
            BALL,
            (-0.2, w.between(-0.3, 0.3), lift + w.between(0.2, 0.6) * height),
            (0.3, 0.3, 0.45),
        )


def person(w: World, x: float, y: float) -> None:
    _body(
        w.place(Kind.PERSON, x, y), w.between(1.5, 1.95) if w.chance(0.8) else w.between(0.85, 1.5)
    )


def bicycle(w: World, x: float, y: float, yaw: float | None = None) -> None:
    w.place(Kind.PERSON, x, y, yaw)
    motor = w.chance(0.3)
    for end in (-0.55, 0.55):
        w.add(BALL, (end, 0, 0), (0.68, 0.14, 0.68), clear=0.1 if motor else 0.6)
    w.add(
        BALL,
        (0, 0, 0.3),
        (1.6, 0.55 if motor else 0.2, 0.7),
        clear=0.05 if motor else 0.55,
        rough_m=0.03,
    )
    w.add(BOX, (0.42, 0, 0.95), (0.08, 0.6, 0.1))
    if w.chance(0.5):
        _body(w, w.between(1.35, 1.6), 0.25)


def obstacle(w: World, x: float, y: float) -> None:
    """Something small that a robot could hit: a box, a cone, a post or a bar."""
    w.place(Kind.OBSTACLE, x, y)
    choice = w.between(0, 1)
    if choice < 0.55:
        side = w.between(0.12, 0.3) if w.chance(0.7) else w.between(0.3, 0.6)
        size = side * w.between(0.8, 1.5), side * w.between(0.8, 1.2), side * w.between(0.8, 1.2)
        w.add(BOX if w.chance(0.7) else BALL, (0, 0, -0.01), size)
    elif choice < 0.7:
        side = w.between(0.22, 0.4)
        w.add(
            BOX, (0, 0, 0), (side, side, w.between(0.4, 0.8)), taper=w.between(0, 0.85), chamfer=0.4
        )
    elif choice < 0.85:
        side = w.between(0.1, 0.4)
        w.add(BOX if w.chance(0.5) else TUBE, (0, 0, 0), (side, side, w.between(0.6, 1.2)))
    else:
        length, height = w.between(0.8, 3), w.between(0.5, 1.6)
        w.add(BOX, (0, 0, height), (length, w.between(0.05, 0.15), w.between(0.05, 0.15)))
        if w.chance(0.4):
            w.add(TUBE, (length / 2, 0, 0), (0.1, 0.1, height))


def pole(w: World, x: float, y: float) -> None:
    w.place(Kind.POLE, x, y)
    sign = w.chance(0.5)
    height, width = (
        (w.between(2, 3.5), w.between(0.06, 0.1))
        if sign
        else (w.between(4, 9), w.between(0.1, 0.3))
    )
    w.add(TUBE, (0, 0, -0.2), (width, width, height + 0.2))
    if sign:
        w.add(BOX, (0.05, 0, height - 0.6), (0.04, w.between(0.4, 1), w.between(0.4, 1)))
    else:
        w.add(BOX, (0.7, 0, height), (1.6, 0.2, 0.12))


def _leaves(
    w: World, lift: float, width: float, height: float, clumps: int, depth_m: float
) -> None:
    for _ in range(clumps):
        share = w.between(0.45, 0.85)
        slack = (1 - share) * width * 0.6
        foot = (
            w.between(-slack, slack),
            w.between(-slack, slack),
            lift + w.between(0, 1 - share) * height,
        )
        w.add(
            BALL,
            foot,
            (width * share, width * share * w.between(0.7, 1.3), height * share),
            depth_m=depth_m,
        )


def tree(w: World, x: float, y: float) -> None:
    w.place(Kind.PLANT, x, y)
    bole, girth, crown = (
        w.between(1.6, 4.5) if w.chance(0.8) else 0.4,
        w.between(0.12, 0.7),
        w.between(2, 8),
    )
    w.add(TUBE, (0, 0, -0.3), (girth, girth, bole + crown / 2), rough_m=0.01)
    _leaves(w, bole, crown, crown * w.between(0.7, 1.5), 5, w.between(0.3, 2.5))


def bush(w: World, x: float, y: float) -> None:
    width = w.between(0.9, 4.5)
    height = min(width * w.between(0.4, 1.3), 4)
    _leaves(w.place(Kind.PLANT, x, y), -0.3 * height, width, 1.3 * height, 5, w.between(0.08, 0.6))


def weeds(w: World, x: float, y: float) -> None:
    height = w.between(0.2, 1.0)
    _leaves(w.place(Kind.PLANT, x, y), -height, w.between(2, 9), 2 * height, 4, w.between(0.3, 2))


def boundary(w: World, x: float, y: float, length: float, yaw: float) -> None:
    """A hedge, a wall, a fence or a guard rail."""
    choice, height = w.between(0, 1), w.between(0.6, 2.3)
    w.place(Kind.PLANT if choice < 0.4 else Kind.BUILDING, x, y, yaw)
    if choice < 0.4:
        thick, depth_m = w.between(0.6, 1.8), w.between(0.05, 0.35)
        w.add(BOX, (0, 0, -0.5), (length, thick, height + 0.5), depth_m=depth_m, rough_m=0.04)
        for _ in range(int(length * w.between(0, 0.8))):
            foot = w.between(-0.5, 0.5) * length, w.between(-0.3, 0.3), w.between(0, 0.6) * height
            w.add(
                BALL,
                foot,
                (w.between(1, 2.5), thick * 1.2, height * w.between(0.5, 1)),
                depth_m=2 * depth_m,
            )
    elif choice < 0.6:
        w.add(BOX, (0, 0, -0.5), (length, w.between(0.15, 0.4), height + 0.3), rough_m=0.005)
    else:
        if choice < 0.9:
            w.add(BOX, (0, 0, -0.5), (length, 0.2, w.between(0.4, 1)))
            w.add(BOX, (0, 0, 0), (length, 0.04, height), clear=w.between(0.1, 0.85))
        else:
            height = 0.75
            w.add(BOX, (0, 0, 0.42), (length, 0.1, 0.33))
        posts = int(length / w.between(1.8, 3)) + 1
        for post in range(posts + 1):
            w.add(BOX, ((post / posts - 0.5) * length, 0, -0.3), (0.12, 0.12, height + 0.3))


def building(w: World, x: float, y: float, length: float, depth: float, yaw: float) -> None:
    w.place(Kind.BUILDING, x, y, yaw)
    height = w.between(2.3, 4) if w.chance(0.25) else w.between(4, 16)
    w.add(
        BOX,
        (0, 0, -2),
        (length - 0.5, depth - 0.5, height + 2),
        dark=w.between(0, 0.7),
        rough_m=0.03,
    )
    w.add(BOX, (0, 0, -2), (length, depth, w.between(2.7, 3.2)))
    for storey in range(int(min(height, 9) / 3) + 1):
        w.add(BOX, (0, 0, min(2.3 + 3 * storey, height - 0.3)), (length, depth, 1.5))
    piers = int(length / w.between(2.2, 4)) + 1
    for pier in range(piers):
        width = length / piers * w.between(0.4, 1)
        w.add(BOX, (((pier + 0.5) / piers - 0.5) * length, 0, 0), (width, depth, height))
    if w.chance(0.5):
        w.add(BOX, (0, 0, height + 1), (length + 1, depth + 1, w.between(1.5, 4)), taper=0.8)
    if w.chance(0.4):
        foot = w.between(-0.3, 0.3) * length, 0, 0 if w.chance(0.5) else 2.7
        w.add(BOX, foot, (w.between(1.5, 4), depth + w.between(1, 3), w.between(0.4, 3)))


def furniture(w: World, x: float, y: float, yaw: float | None = None) -> None:
    """A cabinet or bin, a table or a chair."""
    w.place(Kind.FURNITURE, x, y, yaw)
    choice = w.between(0, 1)
    if choice < 0.4:
        w.add(BOX, (0, 0, 0), (w.between(0.5, 1.6), w.between(0.4, 0.8), w.between(0.6, 1.5)))
        return
    length, width, height = (
        (w.between(0.9, 2.2), w.between(0.6, 1), 0.72) if choice < 0.7 else (0.45, 0.45, 0.43)
    )
    w.add(BOX, (0, 0, height), (length, width, 0.05))
    for a, b in CORNERS:
        w.add(TUBE, (a * length * 0.45, b * width * 0.45, 0), (0.05, 0.05, height))
    w.add(BOX, (0, width * 0.4, height), (0.45, 0.06, 0.45))
