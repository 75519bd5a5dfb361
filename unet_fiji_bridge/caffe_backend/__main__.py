import sys

from unet_fiji_bridge.caffe_backend.program import main

sys.exit(main(sys.argv[1:]))
