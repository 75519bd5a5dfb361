from unet_fiji_bridge.cli import main

raise SystemExit(main())
