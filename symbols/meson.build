libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h')
liblzma = dependency('liblzma', required: false)

symbols_sources = files(
  'binary.c',
  'extent.c',
  'image.c',
  'name.c',
  'partition.c',
  'symtab.c',
)
symbols_needs = [glib, threads, libelf, libdw, libiberty, liblzma, zydis]
symbols_library = static_library('symbols', symbols_sources,
  c_args: '-DHAVE_LZMA=@0@'.format(liblzma.found().to_int()),
  include_directories: includes, dependencies: symbols_needs)
symbols = declare_dependency(link_with: symbols_library, include_directories: includes,
  dependencies: [glib, libelf])
