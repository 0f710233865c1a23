/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM nvme_rdma_pi

#if !defined(_NVME_RDMA_PI_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _NVME_RDMA_PI_TRACE_H

#include <linux/tracepoint.h>

TRACE_EVENT(nvme_rdma_pi_decision,
	    TP_PROTO(int instance, const char *state, const char *reason),
	    TP_ARGS(instance, state, reason),
	    TP_STRUCT__entry(__field(int, instance)
			     __string(state, state)
			     __string(reason, reason)),
	    TP_fast_assign(__entry->instance = instance;
			   __assign_str(state);
			   __assign_str(reason);),
	    TP_printk("nvme%d: state=%s reason=%s",
		      __entry->instance, __get_str(state), __get_str(reason))
);

TRACE_EVENT(nvme_rdma_pi_error,
	    TP_PROTO(int instance, const char *disk, u64 block, u32 blocks, const char *check,
		     u64 expected, u64 actual, const char *found_by),
	    TP_ARGS(instance, disk, block, blocks, check, expected, actual, found_by),
	    TP_STRUCT__entry(__field(int, instance)
			     __string(disk, disk)
			     __field(u64, block)
			     __field(u32, blocks)
			     __string(check, check)
			     __field(u64, expected)
			     __field(u64, actual)
			     __string(found_by, found_by)),
	    TP_fast_assign(__entry->instance = instance;
			   __assign_str(disk);
			   __entry->block = block;
			   __entry->blocks = blocks;
			   __assign_str(check);
			   __entry->expected = expected;
			   __entry->actual = actual;
			   __assign_str(found_by);),
	    TP_printk("nvme%d: disk=%s block=%llu blocks=%u check=%s expected=%#llx actual=%#llx found_by=%s",
		      __entry->instance, __get_str(disk), __entry->block, __entry->blocks,
		      __get_str(check), __entry->expected, __entry->actual, __get_str(found_by))
);

DECLARE_EVENT_CLASS(nvme_rdma_pi_pool,
		    TP_PROTO(int instance, u32 qid, bool integrity, size_t mrs, int error),
		    TP_ARGS(instance, qid, integrity, mrs, error),
		    TP_STRUCT__entry(__field(int, instance)
				     __field(u32, qid)
				     __field(bool, integrity)
				     __field(size_t, mrs)
				     __field(int, error)),
		    TP_fast_assign(__entry->instance = instance;
				   __entry->qid = qid;
				   __entry->integrity = integrity;
				   __entry->mrs = mrs;
				   __entry->error = error;),
		    TP_printk("nvme%d: qid=%u pool=%s mrs=%zu error=%d",
			      __entry->instance, __entry->qid,
			      __entry->integrity ? "integrity" : "plain",
			      __entry->mrs, __entry->error)
);

#define DEFINE_POOL_EVENT(name)								\
	DEFINE_EVENT(nvme_rdma_pi_pool, name,						\
		     TP_PROTO(int instance, u32 qid, bool integrity, size_t mrs, int error), \
		     TP_ARGS(instance, qid, integrity, mrs, error))

DEFINE_POOL_EVENT(nvme_rdma_pi_grow);
DEFINE_POOL_EVENT(nvme_rdma_pi_shrink);
DEFINE_POOL_EVENT(nvme_rdma_pi_wait);
DEFINE_POOL_EVENT(nvme_rdma_pi_alloc_failure);

#endif /* _NVME_RDMA_PI_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE nvme_rdma_pi_trace
#include <trace/define_trace.h>
