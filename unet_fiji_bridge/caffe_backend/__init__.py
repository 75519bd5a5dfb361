"""Stands in for the `caffe_unet` and `caffe` programs that the Freiburg U-Net plugin starts."""
