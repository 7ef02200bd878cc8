from evallock.cli import main

raise SystemExit(main())
