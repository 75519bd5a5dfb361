"""Random ROIs made by real ImageJ, and its answers about them."""

import jpype
import numpy as np

from unet_fiji_bridge.imagej.fill import fill_all

SHAPE = (90, 120)


def saved(ij, java_roi):
    return bytes(ij.io.RoiEncoder.saveAsByteArray(java_roi))


def opened(ij, record):
    return ij.io.RoiDecoder(record, None).getRoi()


def imagej_fill(ij, record, shape=SHAPE):
    processor = ij.process.ByteProcessor(shape[1], shape[0])
    processor.setColor(255)
    roi = opened(ij, record)
    # Before 1.54, ImageJ filled an angle as a triangle, and left out a multi-point's lowest and rightmost.
    if ij.IJ.getVersion() < "1.54" and roi.getType() == ij.gui.Roi.ANGLE:
        processor.draw(roi)
    elif ij.IJ.getVersion() < "1.54" and roi.getType() == ij.gui.Roi.POINT:
        points = roi.getFloatPolygon()
        for x, y in zip(points.xpoints, points.ypoints, strict=True):
            processor.fill(ij.gui.PointRoi(float(x), float(y)))
    else:
        processor.fill(roi)
    return np.array(memoryview(processor.getPixels())).reshape(shape) != 0


def on_canvas(patch, shape=SHAPE):
    canvas = np.zeros(shape, bool)
    if patch is not None:
        window, mask = patch
        assert mask.any()
        assert canvas[window].shape == mask.shape
        canvas[window] = mask
    return canvas


def fill(roi, shape):
    return next(fill_all([roi], shape))


def our_fill(roi, shape=SHAPE):
    return on_canvas(fill(roi, shape), shape)


def polygon(ij, xy, roi_type):
    xy = np.asarray(xy)
    array = jpype.JFloat[:] if xy.dtype.kind == "f" else jpype.JInt[:]
    return ij.gui.PolygonRoi(array(xy[:, 0].tolist()), array(xy[:, 1].tolist()), len(xy), roi_type)


def scatter(rng, count):
    """Points in and around the image. Whole, half and tenth pixels put many pixel centres on an edge."""
    xy = rng.uniform((-10, -10), (130, 100)) + rng.normal(0, rng.choice([2, 12, 60]), (count, 2))
    steps = rng.choice([1, 2, 10, 10**6])
    return np.round(xy).astype(int) if steps == 1 else np.round(xy * steps) / steps


def _box(rng):
    corner, other = scatter(rng, 2)
    return [*corner.tolist(), *np.abs(other - corner).tolist()]


def _axis(rng):
    return scatter(rng, 2).astype(float).ravel().tolist()


def _curve(ij, rng, roi_type, *, spline=False):
    roi = polygon(ij, scatter(rng, rng.integers(3, 14)), getattr(ij.gui.Roi, roi_type))
    if spline:
        roi.fitSpline()
    return roi


def _staircase(ij, rng, roi_type, *, spline=False):
    xy = np.round(scatter(rng, 6)).astype(int).repeat(2, axis=0)
    xy[:, 1] = np.roll(xy[:, 1], 1)
    roi = polygon(ij, xy, getattr(ij.gui.Roi, roi_type))
    if spline:
        roi.fitSpline()
    return roi


def _wide(roi, rng):
    roi.setStrokeWidth(float(rng.choice([0, 1, 1.4, 2, 2.5, 3, 4, 7, 10, 31])))
    return roi


def _composite(ij, rng):
    makers = [AREAS[name] for name in ("oval", "rounded rectangle", "polygon", "ellipse", "rectangle")]
    roi = ij.gui.ShapeRoi(ij.gui.OvalRoi(20, 10, 70, 60))
    for _ in range(3):
        other = ij.gui.ShapeRoi(makers[rng.integers(len(makers))](ij, rng))
        roi = roi.xor(other) if rng.random() < 0.7 else roi.or_(other)
    return roi


def _curved_path(ij, rng):
    path = jpype.JClass("java.awt.geom.GeneralPath")()
    for _ in range(2):
        points = scatter(rng, 7).astype(float).ravel().tolist()
        path.moveTo(*points[:2])
        path.quadTo(*points[2:6])
        path.curveTo(*points[6:12])
        path.lineTo(*points[12:])
        if rng.random() < 0.5:
            path.closePath()
    return ij.gui.ShapeRoi(path)


def _points(ij, rng):
    x, y = scatter(rng, rng.integers(1, 6)).astype(np.float32).T
    return ij.gui.PointRoi(jpype.JFloat[:](x.tolist()), jpype.JFloat[:](y.tolist()))


AREAS = {
    "rectangle": lambda ij, rng: ij.gui.Roi(*_box(rng)),
    "rounded rectangle": lambda ij, rng: ij.gui.Roi(*_box(rng), int(rng.integers(1, 60))),
    "oval": lambda ij, rng: ij.gui.OvalRoi(*_box(rng)),
    "ellipse": lambda ij, rng: ij.gui.EllipseRoi(*_axis(rng), rng.choice([0.5, 1.0, rng.random()])),
    "polygon": lambda ij, rng: _curve(ij, rng, "POLYGON"),
    "freehand": lambda ij, rng: _curve(ij, rng, "FREEROI"),
    "traced": lambda ij, rng: _staircase(ij, rng, "TRACED_ROI"),
    "spline polygon": lambda ij, rng: _curve(ij, rng, "POLYGON", spline=True),
    "spline freehand": lambda ij, rng: _curve(ij, rng, "FREEROI", spline=True),
    "spline staircase": lambda ij, rng: _staircase(ij, rng, "POLYGON", spline=True),
    "spline traced": lambda ij, rng: _staircase(ij, rng, "TRACED_ROI", spline=True),
    "composite": _composite,
    "curved composite": _curved_path,
}
MAKERS = AREAS | {
    "line": lambda ij, rng: _wide(ij.gui.Line(*_axis(rng)), rng),
    "segmented line": lambda ij, rng: _wide(_curve(ij, rng, "POLYLINE"), rng),
    "freehand line": lambda ij, rng: _wide(_curve(ij, rng, "FREELINE"), rng),
    "spline line": lambda ij, rng: _wide(_curve(ij, rng, "POLYLINE", spline=True), rng),
    "spline freehand line": lambda ij, rng: _wide(_curve(ij, rng, "FREELINE", spline=True), rng),
    "angle": lambda ij, rng: _wide(polygon(ij, scatter(rng, 3), ij.gui.Roi.ANGLE), rng),
    "points": _points,
}


def random_records(ij, kind, count, seed=0):
    rng = np.random.default_rng([seed, *kind.encode()])
    return [saved(ij, MAKERS[kind](ij, rng)) for _ in range(count)]
