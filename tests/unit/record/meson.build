foreach name : ['aux_ring', 'data_ring', 'output', 'pt_diagnosis', 'pt_terms', 'refusal',
    'ring_size', 'target', 'writer']
  exe = executable('test_' + name, 'test_' + name + '.c', dependencies: [record, cmocka])
  test('record/' + name, exe, suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach
