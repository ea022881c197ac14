libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('bpf'),
  include_type: 'system')
clang = find_program('clang', required: get_option('bpf'))
has_bpf = libbpf.found() and clang.found()

bpf_sources = files('reader.c')
if has_bpf
  # Debian keeps <asm/types.h> where a compiler for another target does not look.
  bpf_object = custom_target('sensor.bpf.o', input: 'sensor.bpf.c', output: 'sensor.bpf.o',
    depfile: 'sensor.bpf.d',
    command: [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-fno-stack-protector',
      '-I', meson.project_source_root() / 'src',
      '-idirafter', libbpf.get_variable('includedir'),
      '-idirafter', '/usr/include/x86_64-linux-gnu',
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  bpf_sources += [files('sensor.c'), custom_target('sensor.bpf.inc', input: bpf_object,
    output: 'sensor.bpf.inc',
    command: embed)]
  # Not linked; built so that it keeps up with the header.
  static_library('sensor_absent', 'sensor_absent.c', include_directories: includes,
    dependencies: glib)
else
  bpf_sources += files('sensor_absent.c')
endif
