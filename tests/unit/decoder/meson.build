decoder_bench = static_library('decoder_bench', 'bench.c', 'generator.c', 'notation.c',
  dependencies: [decoder, cmocka])

foreach name : ['decoder', 'differential', 'full_graph', 'segment', 'shapes']
  test('decoder/' + name,
    executable('test_' + name, 'test_' + name + '.c', link_with: decoder_bench,
      dependencies: [decoder, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment, timeout: 120)
endforeach
