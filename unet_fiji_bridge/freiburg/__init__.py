"""The file formats of the Freiburg U-Net plugin and its caffe backend."""
