decoder_library = static_library('decoder',
  'branch.c', 'decoder.c', 'fast.c', 'graph.c', 'images.c', 'instruction.c', 'packet.c',
  'period.c', 'reference.c', 'report.c', 'return_tracker.c', 'rewrite.c', 'segment.c', 'shapes.c',
  'site.c', 'timing.c', 'walk.c',
  include_directories: includes,
  dependencies: [glib, libipt, zydis])
decoder = declare_dependency(link_with: decoder_library, include_directories: includes,
  dependencies: [glib, libipt, zydis])
