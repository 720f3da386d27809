from cellcomb_app.cli import main

raise SystemExit(main())
