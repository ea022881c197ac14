libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h')
liblzma = dependency('liblzma', required: get_option('lzma'))
zlib = dependency('zlib')
# Only its header is used here: the library is loaded when it is first needed.
libdebuginfod = dependency('libdebuginfod', required: get_option('debuginfod'))
debuginfod_needs = [libdebuginfod.partial_dependency(compile_args: true), cc.find_library('dl')]

symbols_sources = files(
  'alias.c',
  'binary.c',
  'branch_idioms.c',
  'catalog.c',
  'cfi.c',
  'cfi_program.c',
  'cfi_table.c',
  'debug_server.c',
  'debugfile.c',
  'die_ranges.c',
  'disassembler.c',
  'dwarf_file.c',
  'eh_encoding.c',
  'eh_frame.c',
  'extent.c',
  'function.c',
  'go_table.c',
  'go_unwind.c',
  'got.c',
  'ifunc.c',
  'image.c',
  'jit_file.c',
  'landing_pads.c',
  'lookup.c',
  'name.c',
  'overloads.c',
  'partition.c',
  'pattern.c',
  'plt.c',
  'role.c',
  'short_name.c',
  'source_map.c',
  'source_unit.c',
  'stack_use.c',
  'startup.c',
  'symtab.c',
  'trusted_path.c',
  'unwind_expression.c',
  'unwind_idioms.c',
  'unwind_rule.c',
  'unwind_table.c',
)
symbols_needs = [base, threads, libelf, libdw, libiberty, liblzma, zlib, zydis, debuginfod_needs]
symbols_library = static_library('symbols', symbols_sources,
  c_args: ['-DHAVE_LZMA=@0@'.format(liblzma.found().to_int()),
    '-DHAVE_DEBUGINFOD=@0@'.format(libdebuginfod.found().to_int())],
  include_directories: includes, dependencies: symbols_needs)
symbols = declare_dependency(link_with: symbols_library, include_directories: includes,
  dependencies: [base, libelf, libdw])
