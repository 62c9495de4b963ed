use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Tells background threads that there may be work, or that they should stop.
#[derive(Default)]
pub struct Signal {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    raised: bool,
    stopped: bool,
}

impl Signal {
    pub fn raise(&self) {
        self.state.lock().raised = true;
        self.changed.notify_one();
    }

    pub fn stop(&self) {
        self.state.lock().stopped = true;
        self.changed.notify_all();
    }

    /// Waits until it is raised or the time is up. Returns false once it is stopped.
    pub fn wait(&self, at_most: Option<Duration>) -> bool {
        let mut state = self.state.lock();
        let idle = |state: &mut State| !state.raised && !state.stopped;
        match at_most {
            Some(time) => _ = self.changed.wait_while_for(&mut state, idle, time),
            None => self.changed.wait_while(&mut state, idle),
        }
        state.raised = false;
        !state.stopped
    }
}
