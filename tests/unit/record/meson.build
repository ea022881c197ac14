foreach name : ['aux_ring', 'cgroup_tree', 'data_ring', 'duplicates', 'output', 'proc_maps',
    'pt_diagnosis', 'pt_terms', 'ptrace_diagnosis', 'ptrace_memory', 'refusal',
    'ring_merge', 'ring_size', 'syscall_filter', 'target', 'truncation', 'writer']
  exe = executable('test_' + name, 'test_' + name + '.c', dependencies: [record, cmocka])
  test('record/' + name, exe, suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

foreach name : ['code_files', 'fixture_walks', 'process_maps', 'sample_encoder', 'stack_walker']
  exe = executable('test_' + name, 'test_' + name + '.c', link_with: workbench,
    c_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'fixtures'),
    dependencies: [record, cmocka])
  test('record/' + name, exe, suite: 'unit', protocol: 'tap', env: unit_environment, timeout: 120)
endforeach
