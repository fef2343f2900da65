// SPDX-License-Identifier: GPL-2.0
// A web server with the usual pool of threads: its idle workers queue for the channel's receiver.
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{mpsc, Arc, Mutex};
use std::{env, thread};

fn answer(mut client: TcpStream) {
    let mut request = [0u8; 1024];

    if client.read(&mut request).is_ok() {
        let _ = client.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok");
    }
}

fn main() {
    let (sender, receiver) = mpsc::channel::<TcpStream>();
    let receiver = Arc::new(Mutex::new(receiver));

    for _ in 0..8 {
        let receiver = Arc::clone(&receiver);

        thread::spawn(move || loop {
            let client = receiver.lock().unwrap().recv().unwrap();

            answer(client);
        });
    }
    let listener = TcpListener::bind(format!("127.0.0.1:{}", env::var("PORT").unwrap())).unwrap();
    for client in listener.incoming().flatten() {
        sender.send(client).unwrap();
    }
}
