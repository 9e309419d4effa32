"""Training configs. They are installed as `face_core.configs`."""
