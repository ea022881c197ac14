# It runs inside the traced program, so it has no library, no instrumentation and no vector code.
runtime_binary = executable('runtime.bin',
  'cache.c', 'descriptor_links.c', 'dispatch.c', 'emit.c', 'entry.S', 'fragments.c',
  'memory_syscalls.c',
  'program_memory.c', 'regions.c', 'ring.c', 'saved_code.c', 'syscall_log.c', 'syscalls.c',
  'system.c', 'threads.c', 'translator.c', 'x86.c', meson.project_source_root() / 'src/syscalls/captures.c',
  capture_plan,
  include_directories: includes,
  c_args: ['-O2', '-ffreestanding', '-mgeneral-regs-only', '-fno-pie', '-fno-stack-protector',
    '-fno-sanitize=all', '-fcf-protection=none', '-fno-strict-aliasing', '-fno-lto',
    '-fno-asynchronous-unwind-tables', '-U_FORTIFY_SOURCE'],
  link_args: ['-nostdlib', '-static', '-fno-sanitize=all', '-Wl,--build-id=none',
    '-Wl,--oformat=binary', '-Wl,-T,' + meson.current_source_dir() / 'image.ld'],
  link_depends: 'image.ld',
  pie: false,
  override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false'])
runtime_image = custom_target('runtime.inc', input: runtime_binary, output: 'runtime.inc',
  command: embed)
