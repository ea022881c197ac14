# The simulated Intel PT device: see docs/development.md.
device_sources = files('driver.c', 'event.c', 'filter.c', 'kernel.c', 'machine.c', 'recording.c',
  'replay.c', 'ring.c', 'scenario.c')

# It is preloaded into the traced command too, which has no sanitizer runtime.
shared_module('pt-device', device_sources, 'hooks.c',
  name_prefix: '',
  c_args: '-U_FORTIFY_SOURCE',
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none'],
  dependencies: [libipt, threads, cc.find_library('dl', required: false)])

test('device', executable('test_kernel', device_sources, 'test_kernel.c',
    dependencies: [libipt, cmocka]),
  suite: 'unit', protocol: 'tap', env: unit_environment)
