"""The Python API. `faceaudit` exports its public names. It needs no database, home or Django settings."""
