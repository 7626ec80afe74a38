"""One module a mesh format. Each has `read(path)`, and `write(mesh, path)` unless meshio writes it."""
