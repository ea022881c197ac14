# The simulated Intel PT device: see docs/pt-testing.md. It is preloaded into the traced command
# too, which has no sanitizer runtime.
pt_device = shared_module('pt-device',
  files('driver.c', 'event.c', 'hooks.c', 'kernel.c', 'machine.c', 'recording.c', 'replay.c',
    'ring.c', 'scenario.c'),
  name_prefix: '',
  c_args: '-U_FORTIFY_SOURCE',
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none'],
  dependencies: [libipt, threads, cc.find_library('dl', required: false)])
