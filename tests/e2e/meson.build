# Each test_*.py is one test that reports its cases in TAP; test_hardware*.py need Intel PT.
# The folder is listed when meson configures, which ./dev has it do on every run.

# The distribution's Python comes first, since that is the one its pytest package serves.
python = find_program('/usr/bin/python3', 'python3')
test_files = run_command(python, '-c',
  'import glob, os, sys; os.chdir(sys.argv[1]); print(*sorted(glob.glob("test_*.py")))',
  meson.current_source_dir(), check: true).stdout().split()

foreach file : test_files
  test(file.substring(5, -3), python,
    args: files('support/tap.py', file),
    env: {'PTFLOW_BUILD': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'},
    suite: file.startswith('test_hardware') ? 'hardware' : 'e2e',
    protocol: 'tap',
    timeout: 600)
endforeach
