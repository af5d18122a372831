"""Turns benchmark rows into tables."""


def fastest_peer(row):
    return min(row["peers"].items(), key=lambda peer: peer[1])


def ratio(row):
    return fastest_peer(row)[1] / row["seconds"]


def peak_share(row):
    """A full byte scan's time at the CPU's peak over the row's. Above 1, work was skipped."""
    return row.get("full_scan_seconds", 0) / row["seconds"]


def duration(seconds):
    unit, size = next((u, s) for u, s in [("s", 1), ("ms", 1e-3), ("us", 0)] if seconds >= s)
    return f"{seconds / (size or 1e-6):.3g} {unit}"


def remarks(row):
    notes = [row["shape"]] if "shape" in row else []
    if "limit" in row:
        notes.append(f"{row['seconds'] / row['limit'][1]:.2f}x the time of {row['limit'][0]}")
    if share := peak_share(row):
        notes.append(f"{share:.0%} of the int8 peak")
    return "; ".join(notes)


def worst_first(rows):
    lines = [f"{'ratio':>8} {'target':>7} {'patrec':>9} {'peak MB':>8}  row: fastest peer"]
    for row in sorted(rows, key=lambda row: ratio(row) / row["target"]):
        peer, seconds = fastest_peer(row)
        line = (
            f"{ratio(row):7.2f}x {row['target']:6.3g}x {duration(row['seconds']):>9} "
            f"{row['peak_bytes'] / 1e6:8.1f}  {row['name']}: {peer} {duration(seconds)}"
        )
        lines.append("; ".join(filter(None, [line, remarks(row)])))
    return "\n".join(lines)
