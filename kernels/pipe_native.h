// The names of pipe.h on OpenCL's own pipes, so that one kernel source serves both.
#ifndef PIPE_NATIVE_H
#define PIPE_NATIVE_H

#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

#define PIPE_READER(type) read_only pipe type
#define PIPE_WRITER(type) write_only pipe type
#define PIPE_GROUP_SCRATCH

#define pipe_reservation_t reserve_id_t
#define pipe_is_valid is_valid_reserve_id
#define pipe_read read_pipe
#define pipe_write write_pipe
#define pipe_read_at read_pipe
#define pipe_write_at write_pipe
#define pipe_max_packets get_pipe_max_packets
#define pipe_num_packets get_pipe_num_packets

#define pipe_reserve_read reserve_read_pipe
#define pipe_reserve_write reserve_write_pipe
#define pipe_commit_read commit_read_pipe
#define pipe_commit_write commit_write_pipe

#define pipe_group_reserve_read work_group_reserve_read_pipe
#define pipe_group_reserve_write work_group_reserve_write_pipe
#define pipe_group_commit_read work_group_commit_read_pipe
#define pipe_group_commit_write work_group_commit_write_pipe

#define pipe_sub_group_reserve_read sub_group_reserve_read_pipe
#define pipe_sub_group_reserve_write sub_group_reserve_write_pipe
#define pipe_sub_group_commit_read sub_group_commit_read_pipe
#define pipe_sub_group_commit_write sub_group_commit_write_pipe
#define pipe_sub_group_lane get_sub_group_local_id
#define pipe_sub_group_size get_sub_group_size

#endif
