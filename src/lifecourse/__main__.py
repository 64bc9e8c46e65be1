from lifecourse.cli.main import main

raise SystemExit(main())
