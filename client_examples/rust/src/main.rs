//! A first convolution: a 2x2 box filter over a 3x3 image.
use std::ffi::{c_void, CStr, CString};
use std::os::raw::c_char;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Error = [c_char; 1024];

/// The start of convops_plan_info: the library accepts a shorter struct.
#[repr(C)]
struct PlanInfo {
    struct_size: i64,
    instance: *const c_char,
    source: *const c_char,
    workspace_bytes: i64,
}

extern "C" {
    fn convops_context_create(desc: *const c_void, made: *mut Handle, error: *mut Error) -> i32;
    fn convops_problem_from_json(json: *const c_char, made: *mut Handle, error: *mut Error) -> i32;
    fn convops_plan_create(
        context: Handle,
        problem: Handle,
        options: *const c_void,
        made: *mut Handle,
        error: *mut Error,
    ) -> i32;
    fn convops_plan_get_info(plan: Handle, info: *mut PlanInfo, error: *mut Error) -> i32;
    fn convops_plan_run(
        plan: Handle,
        buffers: *const *mut f32,
        buffer_count: i64,
        workspace: *mut u8,
        workspace_bytes: i64,
        stream: Handle,
        error: *mut Error,
    ) -> i32;
    fn convops_plan_destroy(plan: Handle);
    fn convops_problem_destroy(problem: Handle);
    fn convops_context_destroy(context: Handle);
}

fn check(call: impl FnOnce(*mut Error) -> i32) -> Result<(), String> {
    let mut error: Error = [0; 1024];
    match call(&mut error) {
        0 => Ok(()),
        _ => Err(unsafe { CStr::from_ptr(error.as_ptr()) }
            .to_string_lossy()
            .into()),
    }
}

fn main() -> Result<(), String> {
    let layer = r#"{"op": "conv", "input": [1, 1, 3, 3], "out_channels": 1, "kernel": 2}"#;
    let json = CString::new(layer).map_err(|error| error.to_string())?;
    let mut image = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];
    let (mut weights, mut output) = ([1.0; 4], [0.0; 4]);
    let by_role = [
        image.as_mut_ptr(),
        weights.as_mut_ptr(),
        output.as_mut_ptr(),
    ];
    let (mut context, mut problem, mut plan) = (null_mut(), null_mut(), null_mut());
    let mut info = PlanInfo {
        struct_size: std::mem::size_of::<PlanInfo>() as i64,
        instance: null(),
        source: null(),
        workspace_bytes: 0,
    };
    unsafe {
        check(|e| convops_context_create(null(), &mut context, e))?;
        check(|e| convops_problem_from_json(json.as_ptr(), &mut problem, e))?;
        check(|e| convops_plan_create(context, problem, null(), &mut plan, e))?;
        check(|e| convops_plan_get_info(plan, &mut info, e))?;
        let bytes = info.workspace_bytes;
        let mut workspace = vec![0; bytes as usize];
        let scratch = workspace.as_mut_ptr();
        check(|e| convops_plan_run(plan, by_role.as_ptr(), 3, scratch, bytes, null_mut(), e))?;
        println!("{output:?} by {:?}", CStr::from_ptr(info.instance));
        convops_plan_destroy(plan);
        convops_problem_destroy(problem);
        convops_context_destroy(context);
    }
    assert_eq!(output, [12.0, 16.0, 24.0, 28.0]);
    Ok(())
}
