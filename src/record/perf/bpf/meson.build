libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('bpf'),
  include_type: 'system')
clang = find_program('clang', required: get_option('bpf'))
has_bpf = libbpf.found() and clang.found()

bpf_sources = files('reader.c', 'stack_mirror.c')
if has_bpf
  # Debian keeps <asm/types.h> where a compiler for another target does not look.
  bpf_object = custom_target('program.bpf.o', input: 'program.bpf.c', output: 'program.bpf.o',
    depfile: 'program.bpf.d', depends: syscall_tables,
    command: [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-fno-stack-protector',
      '-I', meson.project_source_root() / 'src', '-I', meson.project_build_root() / 'src',
      '-idirafter', libbpf.get_variable('includedir'),
      '-idirafter', '/usr/include/x86_64-linux-gnu',
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  bpf_sources += [files('program.c'), custom_target('program.bpf.inc', input: bpf_object,
    output: 'program.bpf.inc',
    command: embed)]
  # Not linked; built so that it keeps up with the header.
  static_library('program_absent', 'program_absent.c', include_directories: includes,
    dependencies: glib)
else
  bpf_sources += files('program_absent.c')
endif
