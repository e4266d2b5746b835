#!/usr/bin/env python
import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parent / "client"))

if __name__ == "__main__":
    from registry.site.main import main

    main()
