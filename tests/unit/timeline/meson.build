foreach name : ['address_space', 'live_cutter', 'syscall_pairing', 'trace_cutter']
  test('timeline/' + name,
    executable('test_timeline_' + name, 'test_' + name + '.c', dependencies: [timeline, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

merge_fakes = []
foreach name : ['trace_streams_count', 'trace_streams_source', 'trace_streams_next_time',
    'trace_streams_take', 'trace_streams_is_running', 'perfdata_reader_create',
    'perfdata_reader_destroy', 'perfdata_reader_next', 'side_event_read']
  merge_fakes += '-Wl,--wrap=' + name
endforeach
test('timeline/merge',
  executable('test_timeline_merge', 'test_merge.c', link_args: merge_fakes,
    dependencies: [timeline, cmocka]),
  suite: 'unit', protocol: 'tap', env: unit_environment)
