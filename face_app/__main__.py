import sys

from face_app.cli import main

sys.exit(main())
