# Each test_*.py is one test that reports its cases in TAP; test_hardware*.py need Intel PT.
# The folder is listed when meson configures, which ./dev has it do on every run.

# The distribution's Python comes first, since that is the one its pytest package serves.
python = find_program('/usr/bin/python3', 'python3')
test_files = run_command(python, '-c',
  'import glob, os, sys; os.chdir(sys.argv[1]); print(*sorted(glob.glob("test_*.py")))',
  meson.current_source_dir(), check: true).stdout().split()

# To stay within its time, CI runs these only without sanitizers.
long_tests = ['agreement', 'captures', 'doctor', 'finding_code', 'habits', 'hung', 'last',
  'live_calls', 'max_size', 'names_go', 'names_patterns', 'pt_engine_rings', 'scale', 'show_perf',
  'snapshot', 'snapshot_pt', 'stacks', 'stacks_fibers', 'stacks_gaps', 'stacks_random', 'step',
  'strace_decoding', 'tail_calls', 'targets', 'translate_attach_servers', 'translate_endings',
  'translate_programs', 'translate_random', 'translate_step', 'unnoticed']

foreach file : test_files
  name = file.substring(5, -3)
  suites = [name.startswith('hardware') ? 'hardware' : 'e2e']
  if name in long_tests
    suites += 'long'
  endif
  test(name, python,
    args: files('support/tap.py', file),
    env: {'PTFLOW_BUILD': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'},
    suite: suites,
    protocol: 'tap',
    timeout: 600)
endforeach
