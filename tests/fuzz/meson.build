# Each target is fuzz_NAME.c, with only the libraries and sources that it needs.
fuzz_targets = {
  'decoder': {'dependencies': [decoder, cmocka], 'link_with': decoder_bench},
  'elf': {'dependencies': [symbols]},
  'jit': {'dependencies': [symbols],
    'sources': files('../../src/timeline/jit_formats.c', '../../src/timeline/jit_index.c')},
  'options': {'dependencies': [record, flow], 'link_with': cli_version,
    'sources': files('../../src/cli/capture.c', '../../src/cli/command.c', '../../src/cli/flags.c',
      '../../src/cli/filter_flags.c', '../../src/cli/habits.c', '../../src/cli/output.c')},
  'recording': {'dependencies': [browse, export, view], 'link_with': cli_version,
    'sources': cli_reading_sources},
}

# ./dev fuzz sets this flag. Other builds only compile the targets, so that they keep up.
is_fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
foreach name, target : fuzz_targets
  if is_fuzzing
    executable('fuzz_' + name, 'fuzz_' + name + '.c', target.get('sources', []),
      dependencies: target['dependencies'], link_with: target.get('link_with', []),
      link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: target['dependencies'])
  endif
endforeach
