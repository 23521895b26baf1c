from graphwidget.cli import main

raise SystemExit(main())
