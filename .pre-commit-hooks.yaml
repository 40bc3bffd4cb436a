- id: layoutcheck
  name: layoutcheck
  description: Verify the layouts in Triton IR files.
  entry: layoutcheck verify
  language: python
  files: \.(ttgir|ttir|mlir)$
  require_serial: true
