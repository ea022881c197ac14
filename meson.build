project('ptflow', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'])

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('ptflow runs only on Linux x86-64')
endif

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DPTFLOW_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla',
  '-Wno-missing-field-initializers', language: 'c')
# Warns of any use of a later GLib than the one asked for below.
add_project_arguments('-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72', language: 'c')
# The libraries are static, so nothing replaces their functions, and those may be inlined.
add_project_arguments(cc.get_supported_arguments('-fno-semantic-interposition'), language: 'c')

includes = include_directories('.', 'src')
glib = dependency('glib-2.0', version: '>= 2.72', include_type: 'system')
threads = dependency('threads')
libipt = cc.find_library('ipt', has_headers: 'intel-pt.h')
zydis = cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')
libelf = dependency('libelf')
libdw = dependency('libdw')
libtraceevent = dependency('libtraceevent', include_type: 'system')
libxxhash = dependency('libxxhash', version: '>=0.8')
libzstd = dependency('libzstd')

# Each folder is a library that may use only those before it.
embed = [find_program('python3'), files('src/embed.py'), '@INPUT@', '@OUTPUT@']

subdir('src/base')
subdir('decoder')
subdir('symbols')
subdir('src/perfdata')
subdir('src/syscalls')
subdir('src/values')
subdir('runtime')
subdir('src/record')
subdir('src/timeline')
subdir('src/flow')
subdir('src/view')
subdir('src/view/browse')
subdir('src/view/diff')

features = {
  'bpf': has_bpf,
  'debuginfod': libdebuginfod.found(),
  'lzma': liblzma.found(),
  'ncurses': ncurses.found(),
}
subdir('src/cli')

subdir('packaging')
subdir('fixtures')

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('tests')
endif

summary(features, bool_yn: true, section: 'Optional parts')
