# One boot of the distribution's kernel, which ./dev test unpacks into the build folder.
test('guest', python,
  args: files('../e2e/support/tap.py', 'test_guest.py'),
  env: {
    'PTFLOW_BUILD': meson.project_build_root(),
    'PYTHONDONTWRITEBYTECODE': '1',
    'PYTHONPATH': meson.project_source_root() / 'tests/e2e',
  },
  suite: 'qemu',
  protocol: 'tap',
  priority: 1,
  timeout: 600)
