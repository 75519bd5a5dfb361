"""Train on annotated TIFFs and segment another image, through pyimagej and without a display.

python pyimagej_headless.py FIJI_FOLDER ANNOTATED_FOLDER IMAGE OUTPUT_FOLDER [STEPS]
"""

import sys
from pathlib import Path

from unet_fiji_bridge import fiji

fiji_folder, annotated, image, output = map(Path, sys.argv[1:5])
steps = int(sys.argv[5]) if len(sys.argv) > 5 else None

ij = fiji.start(fiji_folder)

examples = [ij.IJ.openImage(str(path)) for path in sorted(annotated.glob("*.tif"))]
model = fiji.train(examples, output / "model.h5", steps=steps)

imp = ij.IJ.openImage(str(image))
labels, overlay, table = fiji.segment(imp, model=model)

imp.setOverlay(overlay)
ij.IJ.saveAsTiff(imp, str(output / "overlay.tif"))
ij.IJ.saveAsTiff(labels, str(output / "labels.tif"))
table.save(str(output / "objects.csv"))
ij.dispose()
