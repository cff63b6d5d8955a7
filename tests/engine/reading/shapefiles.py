"""Writes a shapefile whose text is in an encoding that it does not declare."""


def write_undeclared(shapes, path, field, value, encoding):
    """The bytes are put in by hand: once QGIS has started, GDAL no longer encodes them."""
    field, value = field.encode(encoding), value.encode(encoding)
    shapes.assign(**{"F" * len(field): "V" * 4 + "V" * len(value)}).to_file(path)
    path.with_suffix(".cpg").unlink()
    table = path.with_suffix(".dbf").read_bytes().replace(b"F" * len(field), field)
    path.with_suffix(".dbf").write_bytes(table.replace(b"V" * (4 + len(value)), value + b" " * 4))
